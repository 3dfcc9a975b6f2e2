from .pipeline import run_study as run_study
