"""One result handler for each query type. `base` describes how to write one.

lists        KNearestHandler, RadiusHandler, RadiusGraphHandler, VoterHandler, ClassVoterHandler,
             WeightFunctionHandler
pairs        PairHandler, MatchHandler, TiedMatchHandler
voter_pairs  VoterPairHandler, which lists the unranked voters for matching
votes        ClassModeHandler, ProbabilityHandler, MedianHandler, MeanHandler
losses       LossHandler, which scores every k for tuning
imputation   ImputationHandler, which applies the vote handlers to each missing cell
"""
