-- Edits the demo project as a user would, and prints what Neovim showed. test_neovim.py judges it.
local seen = {}

local function wait(what, condition)
  assert(vim.wait(60000, condition, 20), "gave up waiting for " .. what)
end

vim.lsp.config("mlbugs", { on_exit = function(status) seen.exit = status end })
vim.cmd.edit("train.py")
local train = vim.api.nvim_get_current_buf()

local function finding(code)
  return vim.iter(vim.diagnostic.get(train)):find(function(each) return each.code == code end)
end

local function codes()
  local found = vim.tbl_map(function(each) return each.code end, vim.diagnostic.get(train))
  table.sort(found)
  return found
end

local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n")
end

wait("findings", function() return finding("MLB020") end)
seen.opened = codes()

vim.fn.search("self.criterion(self")
seen.trail = text_of(vim.diagnostic.open_float())
vim.cmd.fclose()

local before = finding("MLB001")
vim.cmd([[%s/self.optimizer.step()/"😀é"; &/]])
wait("the finding to move", function() return finding("MLB001").col ~= before.col end)
local moved = finding("MLB001")
seen.underlined = vim.api.nvim_buf_get_text(train, moved.lnum, moved.col, moved.end_lnum, moved.end_col, {})[1]
vim.cmd([[%s/"😀é"; //]])

vim.cmd([[%s/predictions = \(.*(features)\)/scores = \1\r            predictions = scores/]])
vim.fn.search("scores = ")
vim.lsp.buf.hover()
wait("a hover", function() return vim.b[train].lsp_floating_preview end)
seen.hover = text_of(vim.api.nvim_win_get_buf(vim.b[train].lsp_floating_preview))
vim.cmd.fclose()

local row = vim.fn.search("predictions = ") - 1
wait("hints", function()
  local range = { start = { line = row, character = 0 }, ["end"] = { line = row, character = 99 } }
  local hints = vim.lsp.inlay_hint.get({ bufnr = train, range = range })
  seen.hints = vim.tbl_map(function(each) return each.inlay_hint.label end, hints)
  return #hints > 0 and hints[1].inlay_hint.position.character == #"            predictions"
end)

vim.api.nvim_buf_set_lines(train, 0, 0, false, { "def half_typed(" })
wait("the findings to move down", function() return finding("MLB001").lnum == before.lnum + 1 end)
seen.half_typed = codes()
vim.api.nvim_buf_set_lines(train, 0, 1, false, {})

vim.cmd.split("churn/model.py")
vim.cmd([[%s/F.softmax(\(.*\), dim=1)/\1/]])
vim.cmd.wincmd("p")
wait("the unsaved model to count", function() return not finding("MLB020") end)
seen.model_edited = codes()

vim.ui.select = function(items, _, choose)
  seen.offered = vim.tbl_map(function(each) return each.action.title end, items)
  choose(items[1])
end
vim.fn.search("optimizer.step")
vim.lsp.buf.code_action()
wait("the fix", function() return not finding("MLB001") end)
seen.fixed = codes()
seen.lines = vim.api.nvim_buf_get_lines(train, 0, -1, false)

vim.fn.writefile({ "[tool.mlbugs]", 'ignore = ["MLB040"]' }, "pyproject.toml")
wait("the setting to count", function() return not finding("MLB040") end)
seen.ignored = codes()

vim.lsp.get_clients({ name = "mlbugs" })[1]:stop()
wait("the server to end", function() return seen.exit end)
io.stdout:write(vim.json.encode(seen))
