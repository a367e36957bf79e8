"""Event types, and the weight of each: what it says of a user's interest in an item."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mcusia_spark.io.specs import words

_TYPES_BY_WEIGHT = {
    8: "purchase, purchased, buy, bought, order, ordered, transaction, sale, order_completed, "
    "ecommerce_purchase, in_app_purchase",
    5: "checkout, begin_checkout, checkout_started, add_shipping_info, add_payment_info",
    4: "cart, add_to_cart, add_cart, added_to_cart, cart_add, basket, add_to_basket, add_to_bag, "
    "product_added",
    3: "like, liked, love, thumbs_up, upvote, favourite, favorite, fav, bookmark, save, wishlist, "
    "add_to_wishlist, collect, follow, subscribe, share, comment, comment_created, download, "
    "add_to_playlist",
    2: "complete, finish, video_complete",
    1: "view, viewed, view_item, item_view, product_view, product_viewed, detail, detail_view, "
    "page_view, pv, screen_view, visit, click, clicked, product_clicked, select_item, "
    "select_content, select_promotion, open, read, play, listen, watch, stream, video_start, "
    "file_download",
    0: "impression, view_item_list, view_promotion, view_cart, search, view_search_results, "
    "session_start, first_visit, first_open, user_engagement, scroll, login, logout, sign_up, "
    "form_start, form_submit, generate_lead, video_progress, pause",
    -1: "skip, skipped",
    -3: "unlike, unfollow, unsubscribe, unfavourite, unfavorite, remove_from_wishlist",
    -4: "remove_from_cart, remove_from_basket, cart_remove, product_removed",
    -8: "refund, refunded, return, returned, cancel, cancelled, canceled, cancellation, "
    "order_refunded, order_cancelled, dislike, disliked, thumbs_down, downvote, hide, "
    "not_interested",
}
BUILT_IN_WEIGHTS = {
    name: float(weight) for weight, names in _TYPES_BY_WEIGHT.items() for name in names.split(", ")
}
# Analytics tools also log these for pages that show no item, or for a whole basket.
_ITEM_IS_OPTIONAL = re.compile(
    "(page|screen)view|pv|visit|click|share|select(content|promotion)|filedownload"
    "|video(start|complete)|(begin)?checkout|checkoutstarted|add(shipping|payment)info"
)
_MOST_NAMED = 30


def event_type(cell: str) -> str:
    """`Add to cart` and `addToCart` are `add_to_cart`. A numeric code keeps its sign."""
    if code := re.fullmatch(r"(-?\d+)(\.0*)?", cell.strip()):
        return code[1]
    return "_".join(words(cell)) or cell.strip()


def needs_item(name: str) -> bool:
    return not _ITEM_IS_OPTIONAL.fullmatch(_key(name))


@dataclass(frozen=True)
class EventWeights:
    by_key: dict[str, float]

    @staticmethod
    def of(stated: Mapping[str, float]) -> "EventWeights":
        """The built-in weights, with those of `input.event_weights` over them."""
        weights = [*BUILT_IN_WEIGHTS.items(), *stated.items()]
        return EventWeights({_key(name): weight for name, weight in weights})

    def get(self, name: str) -> float | None:
        return self.by_key.get(_key(name))


def line_to_paste(unknown: Iterable[str], stated: Mapping[str, float]) -> str:
    """The setting that keeps the stated weights, and gives each unknown type a view's."""
    weights = dict(stated) | dict.fromkeys(sorted(unknown)[:_MOST_NAMED], 1)
    entries = (f"{_toml_key(name)} = {weight:g}" for name, weight in weights.items())
    return f"input.event_weights = {{{', '.join(entries)}}}"


def _key(name: str) -> str:
    return event_type(name).replace("_", "")


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
