"""Charts of distributions, matrices, spectra, walks, and mixing and cover times."""
