// A ribbed angle bracket in quadratic tetrahedra, in metres. Mesh.MeshSizeFactor scales its cells.
SetFactory("OpenCASCADE");

Box(1) = {0, 0, 0, 0.1, 0.06, 0.01};
Box(2) = {0, 0, 0, 0.01, 0.06, 0.08};
Point(101) = {0.01, 0.027, 0.01};  Point(102) = {0.07, 0.027, 0.01};  Point(103) = {0.01, 0.027, 0.06};
Line(101) = {101, 102};  Line(102) = {102, 103};  Line(103) = {103, 101};
Curve Loop(101) = {101:103};
Plane Surface(101) = {101};
rib[] = Extrude {0, 0.006, 0} { Surface{101}; };
BooleanUnion(10) = { Volume{1}; Delete; }{ Volume{2, rib[1]}; Delete; };

Cylinder(11) = {-0.01, 0.014, 0.06, 0.03, 0, 0, 0.005};
Cylinder(12) = {-0.01, 0.046, 0.06, 0.03, 0, 0, 0.005};
Cylinder(13) = {0.085, 0.03, -0.01, 0, 0, 0.03, 0.008};
BooleanDifference(20) = { Volume{10}; Delete; }{ Volume{11:13}; Delete; };

Physical Volume("steel") = {20};
Physical Surface("bolts") = Surface In BoundingBox {-0.001, 0.008, 0.054, 0.011, 0.052, 0.066};
Physical Surface("pin") = Surface In BoundingBox {0.076, 0.021, -0.001, 0.094, 0.039, 0.011};

Mesh.MeshSizeMin = 0.00145;
Mesh.MeshSizeMax = 0.00145;
Mesh.ElementOrder = 2;
Mesh.Binary = 1;
