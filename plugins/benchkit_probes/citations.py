"""BibTeX for the methods."""

from benchkit_incremental.citations import CVPR, ICCV, format_entry

RADFORD = format_entry(
    "inproceedings",
    "radford2021learning",
    "Radford, Alec and Kim, Jong Wook and Hallacy, Chris and others",
    "Learning Transferable Visual Models From Natural Language Supervision",
    "International Conference on Machine Learning (ICML)",
    2021,
)
CARON = format_entry(
    "inproceedings",
    "caron2021emerging",
    "Caron, Mathilde and Touvron, Hugo and Misra, Ishan and others",
    "Emerging Properties in Self-Supervised Vision Transformers",
    ICCV,
    2021,
)
LIN = format_entry(
    "inproceedings",
    "lin2023multimodality",
    "Lin, Zhiqiu and Yu, Samuel and Kuang, Zhiyi and Pathak, Deepak and Ramanan, Deva",
    "Multimodality Helps Unimodality: Cross-Modal Few-Shot Learning with Multimodal Models",
    CVPR,
    2023,
)
ZHANG = format_entry(
    "inproceedings",
    "zhang2022tip",
    "Zhang, Renrui and Zhang, Wei and Fang, Rongyao and others",
    "{Tip-Adapter}: Training-Free Adaption of {CLIP} for Few-Shot Classification",
    "European Conference on Computer Vision (ECCV)",
    2022,
)
WANG = format_entry(
    "inproceedings",
    "wang2024hard",
    "Wang, Zhengbo and Liang, Jian and Sheng, Lijun and He, Ran and Wang, Zilei and Tan, Tieniu",
    "A Hard-to-Beat Baseline for Training-free {CLIP}-based Adaptation",
    "International Conference on Learning Representations (ICLR)",
    2024,
)
HUANG = format_entry(
    "inproceedings",
    "huang2024lp",
    "Huang, Yunshi and Shakeri, Fereshteh and Dolz, Jose and Boudiaf, Malik and Bahig, Houda and "
    "Ben Ayed, Ismail",
    "{LP++}: A Surprisingly Strong Linear Probe for Few-Shot {CLIP}",
    CVPR,
    2024,
)
