-- For wrk: post the files FOLDER/0 to FOLDER/COUNT-1 in turn, and end with a line of JSON.
local requests, sent = {}, 0

function init(args)
   for index = 1, tonumber(args[2]) do
      local file = assert(io.open(args[1] .. "/" .. (index - 1), "rb"))
      requests[index] = wrk.format("POST", nil, nil, file:read("*a"))
      file:close()
   end
end

function request()
   sent = sent % #requests + 1
   return requests[sent]
end

function done(summary, latency)
   local errors = summary.errors
   print(string.format(
      '{"per_second": %f, "p99": %f, "errors": %d}',
      summary.requests / summary.duration * 1e6,
      latency:percentile(99) / 1e6,
      errors.connect + errors.read + errors.write + errors.status + errors.timeout
   ))
end
