"""What every layer shares: values, paths, errors and limits."""
