// A lifting lug on a base plate, in 10-node tetrahedra. Lengths are in mm.
// To make lug.msh: gmsh -3 lug.geo
SetFactory("OpenCASCADE");

Box(1) = {-40, -20, 0, 80, 40, 10};
Box(2) = {-20, -6, 10, 40, 12, 30};
Cylinder(3) = {0, -6, 40, 0, 12, 0, 20};
BooleanUnion(4) = { Volume{1}; Delete; }{ Volume{2, 3}; Delete; };
Cylinder(5) = {0, -10, 40, 0, 20, 0, 9};
BooleanDifference(6) = { Volume{4}; Delete; }{ Volume{5}; Delete; };

Physical Volume("steel") = {6};
Physical Surface("base") = Surface In BoundingBox {-41, -21, -1, 41, 21, 1};
Physical Surface("eye") = Surface In BoundingBox {-10, -7, 30, 10, 7, 50};

Mesh.MeshSizeMax = 8;
Mesh.MinimumCirclePoints = 12;
Mesh.ElementOrder = 2;
Mesh.MshFileVersion = 4.1;
