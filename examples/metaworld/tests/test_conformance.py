from sweepgate.conformance import Conformance


class TestMetaWorld(Conformance):
    settings = {"name": "metaworld", "suites": ["drawer-open-v3"]}
