graph [
  directed 1 multigraph 1 graphwalks "{&quot;version&quot;:2,&quot;graph&quot;:{&quot;labels&quot;:{&quot;done&quot;:[&quot;paid&quot;]}}}"
  node [ id 0 label "paid" ]
  node [ id 1 label "=sum" ]
  node [ id 2 label "lone" ]
  node [ id 3 label "my cart" floor 2 sign "&#233; &amp; <b>" ]
  edge [ source 1 target 1 weight 1.0e-07 ]
  edge [ source 3 target 0 weight 0.30000000000000004 count 3 ]
  edge [ source 3 target 1 weight 2.0 ]
  edge [ source 3 target 1 weight 5.0 ]
]
