<?php
// Asks, saves and works a job through the plain WSDL.
// Usage: php php_handover.php <WSDL URL>

function expect($got, $want) {
    if ($got !== $want) {
        throw new Exception('got ' . var_export($got, true) . ', want ' . var_export($want, true));
    }
}

$arcs = new SoapClient($argv[1], ['cache_wsdl' => WSDL_CACHE_NONE, 'features' => SOAP_SINGLE_ELEMENT_ARRAYS]);
$text = " é😀 <&>\r\n\tend ";
$ann = ['UserID' => 'ann'];
$held = $ann + ['ResourceID' => 'j/0'];
$job = ['JobID' => 'j'];

expect((array) $arcs->Requests($ann), ['Success' => -1]);
expect($arcs->Begin($ann)->Success, 1);
expect((array) $arcs->Ask($ann + ['ToUserID' => 'ann', 'Text' => $text, 'Wait' => 0.01]), ['Success' => 0]);
expect((array) $arcs->Requests($ann)->Requests->Request[0], ['RequestID' => 1, 'FromUserID' => 'ann', 'Text' => $text]);
expect($arcs->Reply($ann + ['RequestID' => 1, 'Text' => 'late'])->Success, 0);

expect($arcs->Submit($job + ['ChunkCount' => 1, 'Chunks' => '[{"Size": 7}]'])->Success, 1);
expect($arcs->Claim($ann + $job)->Size, 7);
expect($arcs->Save($held + ['State' => $text])->Success, 1);
expect((array) $arcs->Load($held), ['Success' => 1, 'State' => $text]);
expect($arcs->Finish($held + ['Outcome' => 'close', 'Outputs' => 'sum=7'])->Success, 1);
expect((array) $arcs->Progress($job)->Chunks->Chunk[0], ['ChunkID' => 0, 'Status' => 'closed', 'Attempts' => 1, 'Outputs' => '{"sum":"7"}']);
expect($arcs->Discard($job)->Success, 1);
