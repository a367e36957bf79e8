"""The first paper in plain loops. Ratings are {user: {item: value}}; attributes {item: set}."""

import math
from collections import Counter


def sim(a, b):
    mean_a, mean_b = sum(a.values()) / len(a), sum(b.values()) / len(b)
    pairs = [(round(a[i] - mean_a, 12), round(b[i] - mean_b, 12)) for i in a if i in b]
    norms = math.sqrt(sum(x * x for x, _ in pairs) * sum(y * y for _, y in pairs))
    return sum(x * y for x, y in pairs) / norms if norms else 0.0


def clusters(ratings, k, rounds=20):
    centres = [ratings[u] for u in sorted(ratings, key=lambda u: (-len(ratings[u]), u))[:k]]
    members = None
    for _ in range(rounds):
        nearest = {
            user: max(range(len(centres)), key=lambda c: (round(sim(own, centres[c]), 9), -c))
            for user, own in ratings.items()
        }
        if nearest == members:
            break
        members = nearest
        for c in set(members.values()):
            values = {}
            for user in (user for user in ratings if members[user] == c):
                for item, value in ratings[user].items():
                    values.setdefault(item, []).append(value)
            centres[c] = {item: sum(each) / len(each) for item, each in values.items()}
    return members


def relevance_and_support(ratings, cluster, user, item):
    raters = [member for member in cluster if item in ratings[member]]
    weights = {v: sim(ratings[user], ratings[v]) for v in raters if v != user}
    weights = {v: weight for v, weight in weights.items() if weight > 1e-6}
    total = sum(weight * ratings[v][item] / 5 for v, weight in weights.items())
    return total / sum(weights.values()) if weights else None, len(raters) / len(cluster)


def list_scores(ratings, attributes, cluster, user, alpha):
    """Eq. 11 for each candidate."""
    sizes = Counter(name for own in attributes.values() for name in own)
    counts = Counter(name for item in ratings[user] for name in attributes[item])
    weights = {
        name: count / len(ratings[user]) * math.log(len(attributes) / sizes[name])
        for name, count in counts.items()
    }
    total = sum(weights.values())
    mined = {name for member in cluster for item in ratings[member] for name in attributes[item]}
    scores = {}
    for item, own in attributes.items():
        if item not in ratings[user] and (own & mined or not total):
            relevance, support = relevance_and_support(ratings, cluster, user, item)
            factor = sum(weights.get(name, 0) for name in own) / total if total else 1
            scores[item] = factor * (alpha * (relevance or 0) + (1 - alpha) * support)
    return scores
