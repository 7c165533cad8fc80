from enum import IntEnum

class Density(IntEnum):
    NORMAL = 0
    LOGNORMAL = 1
    LOG_BETA = 2
    NORMAL_SD = 3
    GAMMA = 4
    LOGIT_NORMAL = 5
    LOGISTIC = 6
    LOGISTIC_SD = 7
