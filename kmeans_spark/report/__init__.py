"""How a result is shown. Only `page` and `charts` need the optional `report` extra."""
