VERSION = "ratings-1"


class RatingExpert: ...
