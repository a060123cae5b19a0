"""One job: its plan, its run and its report."""
