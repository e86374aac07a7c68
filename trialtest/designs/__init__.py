"""The assignment algorithms, one a file. Importing one here registers it."""

# ruff: noqa: F401
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, TypeAlias

from pydantic import Field

from trialtest.designs.base import Design
from trialtest.designs.biased_coin import BiasedCoin
from trialtest.designs.big_stick import BigStick
from trialtest.designs.custom import Custom
from trialtest.designs.dbcd import Dbcd
from trialtest.designs.epsilon_greedy import EpsilonGreedy
from trialtest.designs.exp3 import Exp3
from trialtest.designs.exploration_sampling import ExplorationSampling
from trialtest.designs.explore_then_commit import ExploreThenCommit
from trialtest.designs.gittins import Gittins
from trialtest.designs.linear_epsilon_greedy import LinearEpsilonGreedy
from trialtest.designs.linear_thompson import LinearThompson
from trialtest.designs.linucb import LinUcb
from trialtest.designs.logged import Logged
from trialtest.designs.minimization import Minimization
from trialtest.designs.permuted_blocks import PermutedBlocks
from trialtest.designs.play_the_winner import PlayTheWinner
from trialtest.designs.q_learning import QLearning
from trialtest.designs.simple import Simple
from trialtest.designs.thompson import Thompson
from trialtest.designs.ucb import Ucb
from trialtest.designs.urn import Urn

DESIGNS = [
    each for each in globals().values() if isinstance(each, type) and Design in each.__mro__[1:]
]

if TYPE_CHECKING:
    type AnyDesign = Design
else:
    AnyDesign = Annotated[reduce(or_, DESIGNS), Field(discriminator="algorithm")]
