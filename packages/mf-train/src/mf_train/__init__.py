"""Pre-training for MatrixFormer on synthetic matrices. Run it with `mf train`."""
