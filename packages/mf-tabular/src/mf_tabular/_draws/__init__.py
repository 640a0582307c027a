"""Multiple imputation: drawing completed tables, and pooling their analyses."""
