"""Compare methods, priors and half-lives on observations that they have not seen."""
