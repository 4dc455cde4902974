# The change at each size of a sweep. On its own axis, a small size counts as much as a large one.
height: 130
params:
  - {name: along, value: ""}
  - {name: sizes, value: []}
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
layer:
  - data: {name: here}
    mark: {type: rule, color: var(--band), strokeWidth: 16}
  - data: {name: changes}
    transform:
      - calculate: >-
          indexof(['regressed', 'broken', 'failing'], datum.state) >= 0 ? 'var(--bad)' :
          datum.state == 'improved' ? 'var(--good)' :
          datum.state == 'unchanged' ? 'var(--muted)' : 'var(--warn)'
        as: colour
    encoding:
      y:
        field: change
        type: quantitative
        scale: {padding: 16, nice: false}
        axis: {title: change, tickCount: 4, minExtent: 62, format: "+~%"}
    layer:
      # Without a least span, noise would look as tall as a regression.
      - mark: {type: rule, opacity: 0}
        encoding:
          y: {datum: -0.05, type: quantitative}
          y2: {datum: 0.05}
      - mark: {type: rule, strokeWidth: 3, color: {expr: datum.colour}}
        encoding:
          y2: {datum: 0}
      - mark: {type: circle, size: 50, opacity: 1, color: {expr: datum.colour}}
      - transform:
          - filter: datum.state != 'unchanged'
        mark:
          type: text
          fontWeight: 600
          dy: {expr: "datum.change < 0 ? 12 : -11"}
          color: {expr: datum.colour}
        encoding:
          text: {field: says}
