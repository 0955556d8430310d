"""Real regression tables in which text columns carry much of the signal, for model trees."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.tables.real_tables import RealTable, from_r

MOST_ROWS = 4000  # M5P makes a column of each level, and takes minutes on more


def _table(source: str, target: str, left_out: str = "", as_text: str = "") -> RealTable:
    """`as_text` names the columns whose categories are numbered."""
    package, name = source.split()
    X, y, _ = from_r(package, name, target, False, *left_out.split())
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:MOST_ROWS])
    return RealTable(X.astype(dict.fromkeys(as_text.split(), str)).iloc[rows], y[rows], None)


TUNING_TABLES: dict[str, Callable[[], RealTable]] = {
    "mid-atlantic-wages": partial(_table, "ISLR Wage", "wage", "logwage"),
    "cps-wages": partial(_table, "AER CPS1985", "wage"),
    "teaching": partial(_table, "AER TeachingRatings", "eval", as_text="prof"),
    "diamonds": partial(_table, "ggplot2 diamonds", "price", "x y z"),
    "staff-income": partial(_table, "modeldata attrition", "MonthlyIncome"),
    "sacramento": partial(_table, "modeldata Sacramento", "price"),
    "arrests": partial(_table, "carData Arrests", "checks"),
    "chile": partial(_table, "carData Chile", "statusquo"),
    "maths": partial(_table, "nlme MathAchieve", "MathAch", "MEANSES", "School"),
    "absences": partial(_table, "MASS quine", "Days"),
    "barley": partial(_table, "lattice barley", "yield", as_text="year"),
    "young-men": partial(_table, "Ecdat Males", "wage", "nr"),
    "texas-houses": partial(_table, "ggplot2 txhousing", "median", "volume date", "month"),
    "car-seats": partial(_table, "ISLR Carseats", "Sales"),
    "medicaid": partial(_table, "AER Medicaid1986", "visits"),
    "acs-income": partial(_table, "openintro acs12", "income"),
    "gss-income": partial(_table, "stevedata gss_wages", "realrinc", "occ10"),
}

# No constant of the model trees was chosen with these in view.
UNTUNED_TABLES: dict[str, Callable[[], RealTable]] = {
    "college": partial(_table, "AER CollegeDistance", "score"),
    "students": partial(_table, "MASS survey", "Height"),
    "births": partial(_table, "openintro ncbirths", "weight"),
    "cakes": partial(_table, "lme4 cake", "angle", "temp", "replicate temperature"),
    "psid-wages": partial(_table, "AER PSID7682", "wage", "id", "year"),
    "resumes": partial(_table, "AER ResumeNames", "experience"),
    "crime": partial(_table, "AER Guns", "violent", "murder robbery", "year"),
    "lectures": partial(_table, "lme4 InstEval", "y", "s d", "studage lectage service dept"),
    "auctions": partial(_table, "openintro mariokart", "total_pr", "id title"),
    "children": partial(_table, "AER GSS7402", "kids", "agefirstbirth"),
    "exams": partial(_table, "mlmRev Exam", "normexam", "student", "school"),
    "crashes": partial(_table, "DAAG nassCDS", "injSeverity", "caseid dead weight"),
    "bank-staff": partial(_table, "AER BankWages", "education"),
}
