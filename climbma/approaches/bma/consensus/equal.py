"""The consensus with its weights held equal, which shows what learning them adds."""

import numpy as np

from climbma.approaches.bma.consensus.approach import Consensus
from climbma.engine.block import Block
from climbma.engine.plan import Params, Plan, Window


class EqualConsensus(Consensus):
    title = "the equally weighted consensus"
    description = "The equally weighted consensus is BMA with its weights held equal, and all else fitted as usual."
    weighs = False
    held_equal = None

    def survey(self, anchors: Block, window: Window, plan: Plan) -> Params:
        summary = super().survey(anchors, window, plan)
        shares = plan.belief[np.unique(plan.group, return_index=True)[1]]  # whichever models the neighbours lack
        return summary | {"shares": np.broadcast_to(shares, summary["shares"].shape)}
