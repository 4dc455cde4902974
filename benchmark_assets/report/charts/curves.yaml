# Nightly's curve against the band that stable's allows. `first` is the step where it leaves it.
height: 240
params:
  - {name: unit, value: ""}
encoding:
  x:
    field: step
    type: quantitative
    scale: {nice: false, zero: false}
    axis: {title: step, grid: false, tickMinStep: 1, format: d, tickCount: {expr: width / 80}}
layer:
  - data: {name: points}
    layer:
      - mark: {type: area, color: var(--muted), opacity: 0.25}
        encoding:
          y:
            field: low
            type: quantitative
            scale: {zero: false, padding: 6}
            axis: {title: {expr: unit}, tickCount: 5}
          y2: {field: high}
      - mark: {type: line, color: var(--muted), strokeWidth: 1.4, strokeDash: [4, 3]}
        encoding:
          y: {field: stable, type: quantitative}
      - mark: {type: line, color: var(--nightly), strokeWidth: 1.8}
        encoding:
          y: {field: nightly, type: quantitative}
  - data: {name: first}
    layer:
      - mark: {type: rule, color: var(--bad), strokeDash: [2, 3], strokeWidth: 1.5}
      - mark: {type: text, y: 0, dy: -9, color: var(--bad), text: {expr: "'step ' + datum.step"}}
