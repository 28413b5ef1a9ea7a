// The build serves the npm package's module at this path.
import uPlot from "uplot";
export default uPlot;
