"""Variables and tables: which one a tensor stands for, and when a variable can become a constant."""
