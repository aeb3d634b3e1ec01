"""Times warmsolve through its command line, client and daemon, beside other solvers in the same run."""
