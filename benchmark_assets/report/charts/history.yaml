# One series over its builds. `points` has a row for each build and channel; `marks`, each change;
# `gaps`, each night without a value. `chosen` is the place whose figures are written below it.
height: 260
encoding:
  x:
    field: place
    type: quantitative
    scale: {nice: false, zero: false, padding: 12}
    axis:
      title: null
      grid: false
      tickMinStep: 1
      tickCount: {expr: width / 110}
      labelExpr: builds[datum.value] || ''
      labelLimit: 110
      labelOverlap: true
params:
  - {name: builds, value: []}
  - {name: unit, value: ""}
  - {name: chosen, value: null}
layer:
  - data: {name: places}
    mark:
      type: rule
      color: var(--band)
      strokeWidth: 10
      opacity: {expr: "datum.place == chosen ? 1 : 0"}
  - data: {name: gaps}
    mark: {type: text, y: height, dy: -7, text: ×, fontSize: 16, fontWeight: 600, color: var(--bad)}
  - data: {name: marks}
    layer:
      - mark: {type: rule, strokeDash: [2, 3], strokeWidth: 1.5, color: {expr: datum.colour}}
      - mark:
          type: text
          y: 0
          dy: -9
          fontWeight: 600
          color: {expr: datum.colour}
          align: {expr: "scale('x', datum.place) > width - 60 ? 'right' : 'center'"}
        encoding:
          text: {field: says}
  - data: {name: points}
    encoding:
      y:
        field: value
        type: quantitative
        scale: {zero: false, padding: 10}
        axis: {title: {expr: unit}, tickCount: 5}
    layer:
      - mark: {type: line, strokeWidth: 1.8}
        encoding:
          detail: {field: stretch}
          color: &colour
            field: channel
            legend: null
            scale: {domain: [stable, nightly], range: [var(--muted), var(--nightly)]}
          strokeDash:
            field: channel
            legend: null
            scale: {domain: [stable, nightly], range: [[4, 3], [1, 0]]}
      - mark:
          type: point
          opacity: 1
          strokeWidth: 1.3
          size: {expr: "length(data('points')) > width / 4 ? 6 : 36"}
          fill: {expr: "datum.channel == 'stable' ? 'var(--card)' : 'var(--nightly)'"}
        encoding:
          stroke: *colour
