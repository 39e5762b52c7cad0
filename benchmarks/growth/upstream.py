"""An MCP server with as many tools as its argument says, for the client and the gateway."""

import sys

from mcp.server import MCPServer

from benchmarks.growth.office import catalog, fetch

server = MCPServer("office", log_level="ERROR")
for each in [fetch, *catalog(int(sys.argv[1]))]:
    server.add_tool(each.function, each.name, description=each.description, structured_output=False)
server.run()
