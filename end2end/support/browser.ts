import { findProgram } from "./machine";

export const launchOptions = {
  executablePath: process.env.CHROMIUM || findProgram("chromium", "chromium-browser", "google-chrome"),
  args: ["--disable-background-networking", "--host-resolver-rules=MAP *.apps.lab.test portal.lab.test"],
  // Chromium's sandbox does not run as root.
  chromiumSandbox: false,
};
