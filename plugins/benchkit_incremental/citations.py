"""BibTeX for the methods."""


def format_entry(kind: str, key: str, author: str, title: str, venue: str, year: int) -> str:
    """Return one BibTeX entry."""
    where = "journal" if kind == "article" else "booktitle"
    fields = {"author": author, "title": title, where: venue, "year": year}
    return (
        f"@{kind}{{{key},\n" + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items()) + "}\n"
    )


CVPR = "IEEE Conference on Computer Vision and Pattern Recognition (CVPR)"
ICCV = "IEEE International Conference on Computer Vision (ICCV)"
NEURIPS = "Advances in Neural Information Processing Systems (NeurIPS)"

KUZBORSKIJ = format_entry(
    "inproceedings",
    "kuzborskij2013multiple",
    "Kuzborskij, Ilja and Orabona, Francesco and Caputo, Barbara",
    "From {N} to {N+1}: Multiclass Transfer Incremental Learning",
    CVPR,
    2013,
)
SUYKENS = format_entry(
    "article",
    "suykens1999lssvm",
    "Suykens, Johan and Vandewalle, Joos",
    "Least Squares Support Vector Machine Classifiers",
    "Neural Processing Letters",
    1999,
)
TOMMASI = format_entry(
    "inproceedings",
    "tommasi2010multikt",
    "Tommasi, Tatiana and Orabona, Francesco and Caputo, Barbara",
    "Safety in Numbers: Learning Categories from Few Examples with Multi Model Knowledge Transfer",
    CVPR,
    2010,
)
AYTAR = format_entry(
    "inproceedings",
    "aytar2011tabula",
    "Aytar, Yusuf and Zisserman, Andrew",
    "Tabula Rasa: Model Transfer for Object Category Detection",
    ICCV,
    2011,
)
YAO = format_entry(
    "inproceedings",
    "yao2010boosting",
    "Yao, Yi and Doretto, Gianfranco",
    "Boosting for Transfer Learning with Multiple Sources",
    CVPR,
    2010,
)
JIE = format_entry(
    "inproceedings",
    "jie2011mktl",
    "Jie, Luo and Tommasi, Tatiana and Caputo, Barbara",
    "Multiclass Transfer Learning from Unconstrained Priors",
    ICCV,
    2011,
)
WANG = format_entry(
    "article",
    "wang2019simpleshot",
    "Wang, Yan and Chao, Wei-Lun and Weinberger, Kilian Q. and van der Maaten, Laurens",
    "{SimpleShot}: Revisiting Nearest-Neighbor Classification for Few-Shot Learning",
    "arXiv:1911.04623",
    2019,
)
HAYES = format_entry(
    "inproceedings",
    "hayes2020slda",
    "Hayes, Tyler L. and Kanan, Christopher",
    "Lifelong Machine Learning with Deep Streaming Linear Discriminant Analysis",
    "CVPR Workshops",
    2020,
)
MCDONNELL = format_entry(
    "inproceedings",
    "mcdonnell2023ranpac",
    "McDonnell, Mark D. and Gong, Dong and Parvaneh, Amin and Abbasnejad, Ehsan and van den Hengel, Anton",
    "{RanPAC}: Random Projections and Pre-trained Models for Continual Learning",
    NEURIPS,
    2023,
)
HASTIE = format_entry(
    "article",
    "hastie1995pda",
    "Hastie, Trevor and Buja, Andreas and Tibshirani, Robert",
    "Penalized Discriminant Analysis",
    "The Annals of Statistics",
    1995,
)
