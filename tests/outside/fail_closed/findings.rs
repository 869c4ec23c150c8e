//! A limit on findings or on remembered files never hides one from the decision.
