"""The table of products: what a run computes on each tile, and what it makes of the joined result."""

from climbma.batch.products.base import Product
from climbma.batch.products.fit import FIT
from climbma.batch.products.forecast import FORECAST
from climbma.batch.products.series import WEIGHT_SERIES
from climbma.batch.products.skill import SKILL
from climbma.batch.recipe import Recipe

PRODUCTS: dict[str, Product] = {product.name: product for product in (FIT, SKILL, WEIGHT_SERIES, FORECAST)}


def products_of(recipe: Recipe) -> list[Product]:
    """The products that a recipe asks for, and those that they need, in the table's order."""
    names: set[str] = set()
    for product in reversed(PRODUCTS.values()):
        if product.name in names or product.wanted(recipe):
            names |= {product.name, *product.needs}
    return [product for product in PRODUCTS.values() if product.name in names]
