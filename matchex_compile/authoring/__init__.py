"""Tools for people who write rules: explaining, linting and inferring them."""
