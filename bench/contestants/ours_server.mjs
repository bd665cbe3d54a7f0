import "../../guard.ts";
import { serve } from "../../server.ts";
import { callTool, info, listTools } from "./tools.mjs";

serve({ info, handlers: { "tools/call": callTool, "tools/list": listTools } });
