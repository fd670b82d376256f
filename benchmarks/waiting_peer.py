"""The ipcoal side of waiting_speed.py, run by ipcoal's own Python. JSON comes in and goes out."""

import json
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import toytree
from ipcoal.smc import TreeEmbedding, get_ms_smc_loglik_from_embedding
from loguru import logger
from scipy import stats


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def main(job: dict) -> dict:
    logger.remove()
    sizes, rate = job["sizes"], job["rate"]
    species = toytree.tree(f"(A:{job['split']},B:{job['split']});")
    species = species.set_node_data("Ne", dict(enumerate(sizes)))
    trees = [toytree.tree(text) for text in job["trees"]]
    spans, long_spans, firsts = (np.array(job[key]) for key in ("spans", "long_spans", "firsts"))
    TreeEmbedding(species, trees[:2], job["populations"], nproc=1)  # Compiles.
    embedding, seconds = timed(lambda: TreeEmbedding(species, trees, job["populations"], nproc=1))
    answer = {"embedding": seconds}
    for name, arguments in (("tree", (spans, 1)), ("topology", (long_spans, 2, firsts))):

        def evaluate(arguments=arguments):
            return -get_ms_smc_loglik_from_embedding(embedding, rate, *arguments)

        answer[f"{name} value"] = evaluate()
        answer[name] = min(timed(evaluate)[1] for _ in range(7))
    if job["sampler"]:
        truth = np.array([*sizes, job["split"], rate])
        ranges = [(1e5, 1e6)] * 3 + [(1e5, 2e6), (1e-9, 3e-9)]
        sampler = runpy.run_path(job["sampler"])["Mcmc2"](
            species_tree=species,
            genealogies=trees,
            imap=job["populations"],
            embedding=embedding,
            tree_spans=spans,
            topo_spans=long_spans,
            topo_idxs=firsts,
            init_params=truth,
            prior_dists=[stats.uniform(low, high - low) for low, high in ranges],
            seed=1,
            msc=False,
            smc=3,
            outpath=Path(job["folder"], "posterior.npy"),
            fixed_params=[3],
            msc_scaler=1,
            ancestry_model="hudson",
        )
        draws, answer["sampling"] = timed(
            lambda: sampler.run(job["draws"], burnin=500, sample_interval=1, init_values=truth)
        )
        answer["draws"] = draws[:, [0, 1, 2, 4]].tolist()
    return answer


if __name__ == "__main__":
    print(json.dumps(main(json.load(sys.stdin))))
