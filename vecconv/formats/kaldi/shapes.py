"""What both forms of archive say of an entry that is not one vector."""


def matrix_problem(rows: str) -> str:
    return (
        f"expected a vector, found a matrix of {rows} rows, such as features for each frame; "
        "pool each matrix into one vector first"
    )
