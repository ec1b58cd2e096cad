from .estimators import BDCSPN as BDCSPN
from .estimators import PTMAP as PTMAP
from .estimators import BaseClasses as BaseClasses
from .estimators import Calibration as Calibration
from .estimators import Logistic as Logistic
from .estimators import ProtoNet as ProtoNet
from .estimators import SimpleShot as SimpleShot
