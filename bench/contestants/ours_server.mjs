import "../../guard.ts";
import { serve } from "../../server.ts";
import { echo, info } from "./echo.mjs";

serve({ info, handlers: { "tools/call": echo } });
