# A metric against size. `peaks` has the hardware's limits, and `here` the page's own size.
height: 240
params:
  - {name: unit, value: ""}
  - {name: along, value: ""}
  - {name: sizes, value: []}
layer:
  - data: {name: here}
    mark: {type: rule, color: var(--band), strokeWidth: 16}
    encoding:
      x: {field: size, type: quantitative}
  - data: {name: peaks}
    encoding:
      y: {field: value, type: quantitative}
    layer:
      - mark: {type: rule, color: var(--ink), strokeWidth: 1.5}
      - mark: {type: text, x: 0, dy: -9, align: left, fontWeight: 600}
        encoding:
          text: {field: says}
  - data: {name: points}
    encoding:
      x:
        field: size
        type: quantitative
        scale: {type: log, base: 2, nice: false, padding: 14}
        axis:
          title: {expr: along}
          values: {expr: sizes}
          grid: false
          format: ",~r"
          labelOverlap: greedy
          labelSeparation: 10
      y: {field: value, type: quantitative, axis: {title: {expr: unit}, tickCount: 5, minExtent: 62}}
    layer:
      - mark: {type: line, strokeWidth: 1.8}
        encoding:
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
          size: 44
          strokeWidth: 1.3
          fill: {expr: "datum.channel == 'stable' ? 'var(--card)' : 'var(--nightly)'"}
        encoding:
          stroke: *colour
          tooltip:
            - {field: size, type: quantitative}
            - {field: channel}
            - {field: value, type: quantitative}
