from mcusia_spark.cli import main

main()
