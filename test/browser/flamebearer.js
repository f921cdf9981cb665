// Shows flamebearer JSON in Pyroscope's own component. test_svg.py bundles this, and calls `show`.
import { FlamegraphRenderer } from "@pyroscope/flamegraph";
import "@pyroscope/flamegraph/dist/index.css";
import React from "react";
import ReactDOM from "react-dom";

window.show = (profile) => {
  const holder = document.body.appendChild(document.createElement("div"));
  ReactDOM.render(React.createElement(FlamegraphRenderer, { profile }), holder);
};
