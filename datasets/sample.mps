NAME        
ROWS
 N  Obj     
COLUMNS
    MARK0000  'MARKER'                 'INTORG'
    x0        Obj       -41
    x1        Obj       -35
    x2        Obj       41
    x3        Obj       0
    x4        Obj       0
    x5        Obj       0
    MARK0001  'MARKER'                 'INTEND'
RHS
BOUNDS
 BV BOUND     x0      
 BV BOUND     x1      
 BV BOUND     x2      
 BV BOUND     x3      
 BV BOUND     x4      
 BV BOUND     x5      
QUADOBJ
    x0        x1        188
    x0        x2        110
    x0        x3        104
    x1        x5        80
    x2        x3        180
    x2        x4        34
    x2        x5        -142
    x3        x5        -4
ENDATA
