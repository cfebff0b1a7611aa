graph [
  directed 1 multigraph 0 name "types" graphwalks "{&quot;version&quot;:2,&quot;states&quot;:[&quot;a&quot;,-0.5,&quot;\u00e9&quot;],&quot;texts&quot;:[&quot;a&quot;,&quot;-0.5&quot;,&quot;\u00e9&quot;],&quot;graph&quot;:{&quot;origin&quot;:{&quot;$tuple&quot;:[2020,&quot;survey&quot;]}}}"
  node [ id 0 label "a" is_open 1 graphwalks "{&quot;pos&quot;:{&quot;$tuple&quot;:[0.5,-1.0]},&quot;is_open&quot;:true,&quot;tags&quot;:[&quot;x&quot;,&quot;y&quot;],&quot;label&quot;:&quot;Start&quot;}" ]
  node [ id 1 label "-0.5" capacity +INF graphwalks "{&quot;id&quot;:&quot;reserved&quot;}" ]
  node [ id 2 label "&#233;" graphwalks "{&quot;note&quot;:null}" ]
  edge [ source 0 target 1 weight 2.0 cost 3 is_toll 0 graphwalks "{&quot;is_toll&quot;:false,&quot;via&quot;:{&quot;$tuple&quot;:[1,&quot;b&quot;]}}" ]
  edge [ source 1 target 2 weight 0.25 cost 1.5 graphwalks "{&quot;source&quot;:&quot;map&quot;}" ]
  edge [ source 2 target 0 weight 1.0 note "=1+1" ]
]
