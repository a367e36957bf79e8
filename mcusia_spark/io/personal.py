"""Columns that identify a person. They are never attributes unless the settings name them."""

import re

from mcusia_spark.io.specs import plain, words

_NAME = re.compile(
    "(user|customer|member|client|account|contact|person|billing|shipping|first|last|full|given"
    "|family|middle|maiden|nick|sur|fore|display|screen|real|legal|[fl])*names?[0-9]?"
)
_WORD = re.compile(
    "((tele|cell|mobile|home|work)?phone|e?mail|addr(ess)?|street|passport|ssn|social|national|tax"
    "|card|account)(number|no|id|address|line)[0-9]?"
    "|((tele|cell|home|work)?phone|e?mail|addr(ess)?|street)[0-9]?"
    "|mobile|cell|tel|fax|msisdn|ssn|sin|nino|passport|iban|ip|ipv[46]|ipaddress|login|handle"
    "|password|passwd|secret|token|dob|birthdate|birthday"
)
_PHRASE = re.compile(
    ".*(socialsecurity|nationalid|nationalinsurance|taxid|creditcard|cardnumber|accountnumber"
    "|dateofbirth|birthdate|drivers?licen[cs]e).*"
)
# `phone_brand` and `email_domain` group people, as `phone` and `email` do not.
_GROUPING = re.compile(
    "type|kind|brand|model|os|domain|provider|carrier|count|frequency|method|country|state|region"
    "|city"
)
_VALUE = re.compile(
    r"[^@\s]+@[^@\s]+\.\w+"  # an e-mail address
    r"|\d{3}-\d\d-\d{4}"  # a US social security number
    r"|\+\d[\d ().-]{7,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"  # a phone number
    r"|\d{4}([ -]\d{4}){3}"  # a card number
)


def is_personal_name(name: str) -> bool:
    parts = words(name)
    if parts and _GROUPING.fullmatch(parts[-1]):
        return False
    whole = plain(name)
    return bool(
        _NAME.fullmatch(whole) or _PHRASE.fullmatch(whole) or any(map(_WORD.fullmatch, parts))
    )


def are_personal_values(values: list[str]) -> bool:
    """Whether a column's distinct values include e-mail addresses, phone numbers or the like."""
    return any(map(_VALUE.fullmatch, values))
