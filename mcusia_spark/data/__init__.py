"""Reading and checking input, and packing it into blocks of users."""
