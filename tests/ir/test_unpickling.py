import base64
import pickle
import zlib

import graphdef as gd

# `y = x * 2`, as commit bdc1d83 pickled it.
RELEASED = """
eNpdUk1v00AQTWg+adOkKUJcekBCCCM1v6FSKjgELAQR18j2brIrnF1rP6IGCQkOLUKaW4ffwV9k
1kncNL7s+O3MvHlv52fj791RrfzgbGGSQjA+H0kzKmOE5vvyvMfoF/7AN9BVmvFZLq1DGOznBxyh
EYejym6oZElo/QbhiS4Qjj/lScaFzhk3CC2pCu8sRnCaaeWMzmcV0mJ8JTOqrdEMiXPGIgz3+eZG
f+cK4em7MriWmSPeQNpkbl3wg/QSox7N62m4vMdJ/RY/078VSUh+pH2LNb+U54MaJpcW41uanN84
k1DsUx/aiNcxdGzB81yqBcbQoJPjpOZT0dkUi2NojrUi20RPXIp+JAaROBNDcS6eh+sX4gKaqyT3
h4M7rqwOZk03wW6asuKU8SxPDGezzcji5fbyVUQj+RTawViuHI7Jx1aRZN84w8AI3XmuEzcjShw3
6PWv0JaGtK0zJILeoOywkyeiWLw9EFRfkxg4+uhzFH1xIi7v8JEqqE9RXNjDDr+JJJepScwa4Xxf
a4W2P2yjyvve3KvMSa02uxdBlwqZJGlhW54ZviCYByf28PAsDxbxZeHW+Idc6ay4sdTLoqhB5+vu
pyLrFEYzn9GOTv7ByVKqGdlo/TIANeilCauAnU+Bql9Rbdc4hkEFae+2WG8vTToCWlZ7Q7suhj4d
/QcYc15Q
"""


def test_a_graph_that_the_first_release_pickled_runs_and_saves():
    graph = pickle.loads(zlib.decompress(base64.b64decode(RELEASED)))
    assert gd.run(gd.optimize(graph), {"x": [1, 3]})["y"].tolist() == [2, 6]
    assert gd.loads(gd.dumps(graph)).node_list == graph.node_list
    assert graph.serving is None and graph.nodes["y"].replace(name="z").origin is None
