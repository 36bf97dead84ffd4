"""The suites need their peers and a C compiler. In a checkout, `tools/test -e bench -- ARGUMENTS`
runs `retick bench ARGUMENTS` in an environment that has them.
"""
