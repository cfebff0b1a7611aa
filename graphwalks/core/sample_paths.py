"""Sample paths of a numeric quantity, which `plot_walk` draws with the quantity's name."""

from collections.abc import Iterable


class SamplePath(list[float]):
    """A list of the values of a quantity at steps 0, 1, 2, ...

    Attributes
    ----------
    quantity
        The name of the quantity.
    """

    def __init__(self, values: Iterable[float], quantity: str) -> None:
        super().__init__(values)
        self.quantity = quantity
