"""BibTeX for the people who made the data."""


def _entry(kind: str, key: str, author: str, title: str, year: int, **fields: str) -> str:
    values = {"author": author, "title": title, **fields, "year": year}
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in values.items())
    return f"@{kind}{{{key},\n{lines}}}\n"


def _paper(key: str, author: str, title: str, booktitle: str, year: int) -> str:
    return _entry("inproceedings", key, author, title, year, booktitle=booktitle)


DIGITS = _entry(
    "misc",
    "alpaydin1998digits",
    "Alpaydin, Ethem and Kaynak, Cenk",
    "Optical Recognition of Handwritten Digits",
    1998,
    howpublished="UCI Machine Learning Repository",
)
_CALTECH_IMAGES = _entry(
    "techreport",
    "griffin2007caltech",
    "Griffin, Gregory and Holub, Alex and Perona, Pietro",
    "Caltech-256 Object Category Dataset",
    2007,
    institution="California Institute of Technology",
)
CALTECH256_FULL = _CALTECH_IMAGES + _paper(
    "gehler2009feature",
    "Gehler, Peter and Nowozin, Sebastian",
    "On Feature Combination for Multiclass Object Classification",
    "ICCV",
    2009,
)
CALTECH256 = CALTECH256_FULL + _paper(
    "patricia2014learning",
    "Patricia, Novi and Caputo, Barbara",
    "Learning to Learn, from Transfer Learning to Domain Adaptation: A Unifying Perspective",
    "CVPR",
    2014,
)
_TEN_CLASSES = _paper(
    "gong2012geodesic",
    "Gong, Boqing and Shi, Yuan and Sha, Fei and Grauman, Kristen",
    "Geodesic Flow Kernel for Unsupervised Domain Adaptation",
    "CVPR",
    2012,
)
CALTECH10_SURF = _CALTECH_IMAGES + _TEN_CLASSES
_OFFICE = _paper(
    "saenko2010adapting",
    "Saenko, Kate and Kulis, Brian and Fritz, Mario and Darrell, Trevor",
    "Adapting Visual Category Models to New Domains",
    "ECCV",
    2010,
)
OFFICE_CALTECH_SURF = _OFFICE + CALTECH10_SURF
OFFICE_GOOGLENET = (
    _OFFICE
    + _TEN_CLASSES
    + _paper(
        "szegedy2015going", "Szegedy, Christian and others", "Going Deeper with Convolutions", "CVPR", 2015
    )
)
GAS_DRIFT = _entry(
    "article",
    "vergara2012chemical",
    "Vergara, Alexander and Vembu, Shankar and Ayhan, Tuba and Ryan, Margaret A. and Homer, Margie L. "
    "and Huerta, Ram{\\'o}n",
    "Chemical Gas Sensor Drift Compensation Using Classifier Ensembles",
    2012,
    journal="Sensors and Actuators B: Chemical",
    volume="166--167",
) + _entry(
    "article",
    "rodriguez2014calibration",
    "Rodriguez-Lujan, Irene and Fonollosa, Jordi and Vergara, Alexander and Homer, Margie "
    "and Huerta, Ram{\\'o}n",
    "On the Calibration of Sensor Arrays for Pattern Recognition Using the Minimal Number of Experiments",
    2014,
    journal="Chemometrics and Intelligent Laboratory Systems",
    volume="130",
)
_SCENE_FEATURES = _paper(
    "dai2013ensemble",
    "Dai, Dengxin and Van Gool, Luc",
    "Ensemble Projection for Semi-supervised Image Classification",
    "ICCV",
    2013,
)
SCENE15 = (
    _paper(
        "lazebnik2006beyond",
        "Lazebnik, Svetlana and Schmid, Cordelia and Ponce, Jean",
        "Beyond Bags of Features: Spatial Pyramid Matching for Recognizing Natural Scene Categories",
        "CVPR",
        2006,
    )
    + _SCENE_FEATURES
)
LANDUSE21 = _paper(
    "yang2010bag",
    "Yang, Yi and Newsam, Shawn",
    "Bag-of-Visual-Words and Spatial Extensions for Land-Use Classification",
    "ACM SIGSPATIAL GIS",
    2010,
)
HANDWRITTEN = _entry(
    "article",
    "breukelen1998handwritten",
    "van Breukelen, M. and Duin, R. P. W. and Tax, D. M. J. and den Hartog, J. E.",
    "Handwritten Digit Recognition by Combined Classifiers",
    1998,
    journal="Kybernetika",
)
LEAVES100 = _paper(
    "mallah2013plant",
    "Mallah, Charles and Cope, James and Orwell, James",
    "Plant Leaf Classification Using Probabilistic Integration of Shape, Texture and Margin Features",
    "Signal Processing, Pattern Recognition and Applications",
    2013,
)
ISOLET = _paper("fanty1990spoken", "Fanty, Mark and Cole, Ronald", "Spoken Letter Recognition", "NIPS", 1990)
LANDMINE = _entry(
    "article",
    "xue2007multitask",
    "Xue, Ya and Liao, Xuejun and Carin, Lawrence and Krishnapuram, Balaji",
    "Multi-Task Learning for Classification with {Dirichlet} Process Priors",
    2007,
    journal="Journal of Machine Learning Research",
)
AWA = _paper(
    "lampert2009learning",
    "Lampert, Christoph H. and Nickisch, Hannes and Harmeling, Stefan",
    "Learning to Detect Unseen Object Classes by Between-Class Attribute Transfer",
    "CVPR",
    2009,
) + _entry(
    "article",
    "xian2019zeroshot",
    "Xian, Yongqin and Lampert, Christoph H. and Schiele, Bernt and Akata, Zeynep",
    "Zero-Shot Learning: A Comprehensive Evaluation of the Good, the Bad and the Ugly",
    2019,
    journal="IEEE Transactions on Pattern Analysis and Machine Intelligence",
)
ILSVRC2010 = _entry(
    "article",
    "russakovsky2015imagenet",
    "Russakovsky, Olga and Deng, Jia and others",
    "{ImageNet} Large Scale Visual Recognition Challenge",
    2015,
    journal="International Journal of Computer Vision",
)
BANKING77 = _paper(
    "casanueva2020efficient",
    "Casanueva, I{\\~n}igo and Tem{\\v{c}}inas, Tadas and Gerz, Daniela and Henderson, Matthew and "
    "Vuli{\\'c}, Ivan",
    "Efficient Intent Detection with Dual Sentence Encoders",
    "Workshop on Natural Language Processing for Conversational AI",
    2020,
)
CLINC150 = _paper(
    "larson2019evaluation",
    "Larson, Stefan and others",
    "An Evaluation Dataset for Intent Classification and Out-of-Scope Prediction",
    "EMNLP-IJCNLP",
    2019,
)
