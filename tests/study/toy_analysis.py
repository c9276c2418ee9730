"""All that a new analysis takes, beside its line in the table."""

from samevoice.report.chapters import Chapter
from samevoice.study.analysis import Analysis
from samevoice.study.design import EvalSet


class PivotAlone(Analysis):
    def cells(self, design):
        return design.pivot_cells()

    def chapter(self, study):
        test = EvalSet(study.design.pivot)
        aucs = [study.cells.roc(cell, test).auc for cell in self.cells(study.design)]
        table = [["AUC"], *([f"{auc:.5f}"] for auc in aucs)]
        return Chapter("The pivot alone", [table], {"auc": aucs}, [f"{len(aucs)} pivot models."])
