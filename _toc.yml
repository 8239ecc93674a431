format: jb-book
root: book/index
parts:
  - caption: The model and the sampler
    chapters:
      - file: book/01-ising-model
      - file: book/02-block-gibbs
      - file: book/03-warmup
  - caption: Diagnostics
    chapters:
      - file: book/04-autocorrelation
      - file: book/05-convergence
      - file: book/06-entropy
      - file: book/07-energy-balance
      - file: book/08-when-one-chain-fails
  - caption: Cures
    chapters:
      - file: book/09-parallel-tempering
      - file: book/10-tuning-the-ladder
      - file: book/11-cluster-moves
      - file: book/12-your-own-model
  - caption: Reference
    chapters:
      - file: book/reference/diagnostics
      - file: book/reference/posteriors
      - file: book/reference/api
      - file: book/reference/limits
      - file: book/reference/performance
      - file: book/reference/glossary
      - file: book/reference/teaching
      - file: book/reference/references
