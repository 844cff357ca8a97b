format: jb-book
root: notebooks/verdict
parts:
  - caption: The problem and the method
    chapters:
      - file: notebooks/quickstart
      - file: notebooks/splits
      - file: notebooks/method
  - caption: A fair contest
    chapters:
      - file: book/methods
        sections:
          - file: book/methods/joint
          - file: book/methods/finetune
          - file: book/methods/er
          - file: book/methods/er_balanced
          - file: book/methods/ewc
          - file: book/methods/rwalk
          - file: book/methods/icarl
          - file: book/methods/gdumb
          - file: book/methods/bic
          - file: book/methods/derpp
          - file: book/methods/rm
          - file: book/methods/clser
          - file: book/methods/esa
      - file: notebooks/baselines
      - file: book/recipes
      - file: notebooks/readings
      - file: notebooks/tuning
  - caption: The tables
    chapters:
      - file: notebooks/table1
      - file: notebooks/table3
      - file: notebooks/backbones
  - caption: Ablations
    chapters:
      - file: notebooks/table2
      - file: notebooks/ablation_loss
      - file: notebooks/ablation_experts
      - file: notebooks/ablation_setting
  - caption: Reference
    chapters:
      - file: book/running
      - file: book/sweeps
      - file: book/speed
      - file: book/checks
      - file: book/formats
      - file: book/api
      - file: book/bibliography
