def recsys():
    raise NotImplementedError
