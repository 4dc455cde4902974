# One row for each of `rows`, which forest.py makes. Names stand above their row, to fit a phone.
data: {name: rows}
height: {step: 54}
transform:
  - window: [{op: row_number, as: place}]
  # A wild trial or interval stops at the edge, or it would squeeze all others into a point.
  - calculate: 3 * max(abs(datum.change), abs(datum.band[0]), abs(datum.band[1]), 0.01)
    as: needs
  - joinaggregate: [{op: max, field: needs, as: edge}]
  - {calculate: "datum.band[0]", as: band_low}
  - {calculate: "datum.band[1]", as: band_high}
  - calculate: >-
      datum.verdict == 'regressed' ? 'var(--bad)' : datum.verdict == 'improved' ? 'var(--good)' :
      datum.verdict == 'unchanged' ? 'var(--ink)' : 'var(--warn)'
    as: colour
encoding:
  y: {field: place, type: ordinal, axis: null, scale: {type: band, padding: 0}}
layer:
  - mark: {type: rule, color: var(--line), yOffset: 27}
  - mark: {type: bar, color: var(--band), height: 26, yOffset: 9, cornerRadius: 3}
    encoding:
      x:
        field: band_low
        type: quantitative
        scale: {padding: 14, nice: false}
        axis:
          title: null
          grid: false
          tickCount: {expr: width / 90}
          labelExpr: "datum.value ? format(datum.value, '+~%') : '0'"
      x2: {field: band_high}
  - mark: {type: tick, color: var(--muted), size: 26, thickness: 1, yOffset: 9, orient: vertical}
    encoding:
      x: {datum: 0, type: quantitative}
  - transform:
      - flatten: [dots]
      - filter: isValid(datum.dots)
      - {calculate: "clamp(datum.dots[0], -datum.edge, datum.edge)", as: at}
    mark:
      type: point
      size: 30
      strokeWidth: 1.2
      opacity: 0.85
      yOffset: {expr: "datum.dots[1] == 'stable' ? 0 : 18"}
      stroke: {expr: "datum.dots[1] == 'stable' ? 'var(--muted)' : 'var(--nightly)'"}
      fill: {expr: "datum.dots[1] == 'stable' ? 'transparent' : 'var(--nightly)'"}
      shape:
        expr: >-
          datum.at != datum.dots[0] ? (datum.at < 0 ? 'triangle-left' : 'triangle-right') :
          datum.dots[2] ? 'M-1,-1L1,1M-1,1L1,-1' : 'circle'
    encoding:
      x: {field: at, type: quantitative}
  - transform:
      - filter: isValid(datum.low) && isValid(datum.high)
      - {calculate: "max(datum.low, -datum.edge)", as: from}
      - {calculate: "min(datum.high, datum.edge)", as: to}
    mark: {type: rule, strokeWidth: 3, strokeCap: round, yOffset: 9, color: {expr: datum.colour}}
    encoding:
      x: {field: from, type: quantitative}
      x2: {field: to}
  - mark:
      type: point
      shape: diamond
      size: 150
      opacity: 1
      yOffset: 9
      fill: {expr: datum.colour}
      stroke: var(--card)
      strokeWidth: 1
    encoding:
      x: {field: change, type: quantitative}
  - mark:
      type: text
      align: left
      x: 0
      dy: -15
      fontSize: 13
      limit: {expr: "width - (width < 450 ? 60 : 165)"}
    encoding:
      text: {field: name}
  - mark:
      type: text
      align: right
      x: width
      dy: -15
      fontSize: 13
      fontWeight: 600
      color: {expr: datum.colour}
      text: {expr: "datum.says + (width < 450 ? '' : ' ' + datum.verdict)"}
