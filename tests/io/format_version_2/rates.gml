graph [
  directed 1 multigraph 0 continuous 1 graphwalks "{&quot;version&quot;:2}"
  node [ id 0 label "2" ]
  node [ id 1 label "0" ]
  node [ id 2 label "1" ]
  edge [ source 1 target 2 weight 0.25 ]
  edge [ source 2 target 0 weight 0.0001 ]
  edge [ source 2 target 1 weight 30.0 ]
]
