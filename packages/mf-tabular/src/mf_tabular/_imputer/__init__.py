"""The imputer, its answers and its stored form."""
