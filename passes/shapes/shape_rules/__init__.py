"""Shape rules, one file per op family. A rule is a plain function, much like a kernel:

- It takes a Fact for each input that the op declares, or a list of them where the op takes a list.
- It names the attributes that it needs as keyword-only arguments, and gets defaults filled in. A string arrives as
  `str`. It can also ask for `op` (its name), `node`, and `context` (calls and state).
- For one output it returns a tuple of sizes, None for an unknown shape, or a Fact, whose value is then the output's.
  For any other number of outputs it returns a list of those. The dtypes come from the op's signature.
- It raises a GraphError only where the kernel is sure to fail. Unknown is a valid answer; a guess is not.

Where every input is a small constant, the output's value is computed with the reference kernel.
"""
